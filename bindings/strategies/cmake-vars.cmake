# FindCUDAToolkit's own variables. The header's exists from CMake 3.24.
find_package(CUDAToolkit REQUIRED)

target_compile_definitions(cudaversions PRIVATE WITH_CUPTI)
target_include_directories(cudaversions PRIVATE ${CUDAToolkit_CUPTI_INCLUDE_DIR})
target_link_libraries(cudaversions PRIVATE CUDA::cudart_static ${CUDA_cupti_LIBRARY})
