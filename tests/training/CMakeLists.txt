# Whole training steps and checkpoints, on every transport, with the model of examples/train.
if(NOT COMMAND add_train)
  return()
endif()
set(example ${PROJECT_SOURCE_DIR}/examples/train)

shardgen_add_plan(unsharded_step ${example}/train.yaml NAME unsharded DEFINES dp=1 tp=1)
shardgen_add_plan(zero1_step ${example}/train.yaml NAME zero1)
shardgen_add_plan(zero3_step ${example}/fsdp.yaml NAME zero3 DEFINES dp=4)
shardgen_add_plan(odd_step odd.yaml)
shardgen_add_plan(staged_step staged.yaml)

add_library(training_suite STATIC check_interruptions.c check_shards.c check_steps.c suite.c)
target_compile_definitions(training_suite PRIVATE _DEFAULT_SOURCE)
target_link_libraries(training_suite
  PUBLIC runtime_suite PRIVATE train_common unsharded_step zero1_step zero3_step odd_step staged_step)
target_link_options(training_suite INTERFACE LINKER:--wrap=pwrite,--wrap=fsync,--wrap=rename)

add_executable(training_threads main_threads.c)
target_link_libraries(training_threads PRIVATE training_suite shardgen::threads)
add_test(NAME training_threads COMMAND training_threads threads.safetensors)
set_tests_properties(training_threads PROPERTIES TIMEOUT 300)

add_train(train_staged staged.yaml)
add_executable(test_training test_programs.c)
target_link_libraries(test_training PRIVATE test_support)
add_dependencies(test_training train train_fsdp train_staged train_unsharded training_threads)
add_test(NAME training COMMAND test_training)
set_tests_properties(training PROPERTIES ENVIRONMENT "${MPI_TEST_ENVIRONMENT}" TIMEOUT 300)

if(TARGET shardgen::mpi)
  add_executable(training_mpi main_mpi.c)
  target_link_libraries(training_mpi PRIVATE training_suite shardgen::mpi)
  add_mpi_test(training_mpi 4 training_mpi mpi.safetensors)
  add_dependencies(test_training train_staged_mpi training_mpi)
  target_compile_definitions(test_training PRIVATE MPIEXEC="${MPIEXEC_EXECUTABLE}")
endif()

if(TARGET mock_nccl)
  add_executable(training_mock_nccl main_mock_nccl.c)
  target_link_libraries(training_mock_nccl PRIVATE training_suite mock_nccl)
  add_mpi_test(training_mock_nccl 4 training_mock_nccl mock_nccl.safetensors)
endif()
