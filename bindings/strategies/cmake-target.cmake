# FindCUDAToolkit's imported target.
find_package(CUDAToolkit REQUIRED)

target_compile_definitions(cudaversions PRIVATE WITH_CUPTI)
target_link_libraries(cudaversions PRIVATE CUDA::cudart_static CUDA::cupti)
