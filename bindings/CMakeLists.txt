# Builds the extension with the strategy that -DSTRATEGY= names: a file in strategies/.
cmake_minimum_required(VERSION 3.17)
project(cudaversions LANGUAGES C)

execute_process(
  COMMAND python -c "import sysconfig; print(sysconfig.get_path('include'), end='')"
  OUTPUT_VARIABLE python_include)

add_library(cudaversions MODULE src/module.c)
set_target_properties(cudaversions PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_SOURCE_DIR}")
target_include_directories(cudaversions PRIVATE "${python_include}")

include(strategies/${STRATEGY}.cmake)
