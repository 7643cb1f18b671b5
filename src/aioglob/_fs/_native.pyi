from aioglob._fs.scandir import list_folders as list_folders
from aioglob._fs.scandir import read_files as read_files
from aioglob._fs.scandir import read_links as read_links
from aioglob._fs.scandir import real_paths as real_paths
from aioglob._fs.scandir import stat_names as stat_names
from aioglob._fs.scandir import stat_paths as stat_paths
