from aioglob._cli.search import main

main()
