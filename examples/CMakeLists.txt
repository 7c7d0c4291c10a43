# Each folder is one example, or what several share. They are added in the order of their names.
file(GLOB examples CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(example IN LISTS examples)
  cmake_path(GET example PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
