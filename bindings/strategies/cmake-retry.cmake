# FindCUDAToolkit's variables, then a second search for those that it left unset. The fix of intel/llvm PR 17457.
# A find_ command does nothing when its variable is already good. REQUIRED needs CMake 3.18.
find_package(CUDAToolkit REQUIRED)
set(extras "${CUDAToolkit_BIN_DIR}/../extras/CUPTI")
find_path(CUDAToolkit_CUPTI_INCLUDE_DIR cupti.h
  PATHS ${CUDAToolkit_INCLUDE_DIRS} "${extras}/include" NO_DEFAULT_PATH REQUIRED)
find_library(CUDA_cupti_LIBRARY cupti HINTS "${CUDAToolkit_LIBRARY_DIR}" "${extras}/lib64" REQUIRED)

target_compile_definitions(cudaversions PRIVATE WITH_CUPTI)
target_include_directories(cudaversions PRIVATE ${CUDAToolkit_CUPTI_INCLUDE_DIR})
target_link_libraries(cudaversions PRIVATE CUDA::cudart_static ${CUDA_cupti_LIBRARY})
