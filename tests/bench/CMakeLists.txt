add_subdirectory(loading)
add_subdirectory(search)
