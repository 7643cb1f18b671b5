from aioglob._cli import main

main()
