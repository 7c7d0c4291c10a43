# Installs whichever parts were built, and packs them as a .deb and a tarball.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/shardgen)
set(staging ${PROJECT_BINARY_DIR}/package)

# Each part has an export file of its own, so that a user of one needs no other's dependencies.
function(install_part target part)
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${part})
  install(TARGETS ${target} EXPORT ${part} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${part} NAMESPACE shardgen:: DESTINATION ${package_dir} FILE ${part}Targets.cmake)
endfunction()

function(install_library part description requires libraries)
  if(NOT TARGET shardgen_${part})
    return()
  endif()
  install_part(shardgen_${part} ${part})
  string(REPLACE -runtime "" module shardgen-${part})
  # Paths are relative to the .pc file, so that the tarball works wherever it is unpacked.
  foreach(folder BINDIR INCLUDEDIR)
    file(RELATIVE_PATH to_${folder} ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_${folder}})
  endforeach()
  configure_file(generator/cmake/shardgen.pc.in ${staging}/${module}.pc @ONLY)
  install(FILES ${staging}/${module}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

install_library(runtime "Runs shardgen's plans" "" "")
install_library(threads "Ranks as threads of one process" shardgen -pthread)
install_library(mpi "Ranks as MPI processes (compile with mpicc)" shardgen "")
install_library(nccl "Ranks on GPUs, over NCCL" shardgen "-lnccl -lcudart -lstdc++ -pthread")
install_library(checkpoint "Saves and loads shards as safetensors files" "shardgen jansson" "")
list(JOIN SHARDGEN_LIBS_LDFLAGS " " readers)
install_library(planner "Plans at start-up" shardgen "${readers} -lm -pthread")
install(DIRECTORY runtime/include/shardgen TYPE INCLUDE)

configure_package_config_file(generator/cmake/shardgenConfig.cmake.in
  ${staging}/shardgenConfig.cmake INSTALL_DESTINATION ${package_dir} NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${staging}/shardgenConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${staging}/shardgenConfig.cmake ${staging}/shardgenConfigVersion.cmake
              generator/cmake/add_plan.cmake DESTINATION ${package_dir})

if(TARGET shardgen)
  install_part(shardgen shardgen)
  set(data ${CMAKE_INSTALL_DATADIR})
  install(FILES share/man/shardgen.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES share/completion/shardgen.bash DESTINATION ${data}/bash-completion/completions
          RENAME shardgen)
  install(FILES share/completion/_shardgen DESTINATION ${data}/zsh/site-functions)
  install(FILES share/shardgen.schema.json DESTINATION ${data}/shardgen)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_PACKAGE_CONTACT "The shardgen maintainers")
  set(CPACK_PACKAGE_DESCRIPTION
      "Plans how a model's tensors are sharded over devices, and writes the plan as C tables
for a small runtime.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libjansson-dev, libyaml-dev, libzip-dev")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS libopenmpi-dev)
  include(CPack)
endif()
