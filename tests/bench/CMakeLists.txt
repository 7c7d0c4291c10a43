add_subdirectory(loading)
add_subdirectory(search)
add_subdirectory(solve)
add_subdirectory(start_up)
