# Provides Eigen3::Eigen: from the build requirement cmeel-eigen, the system, or a pinned download.

# Build isolation hides the wheel's prefix from CMake, so ask the interpreter where it is.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
    "import importlib.metadata as m; print(m.distribution('cmeel-eigen').locate_file('cmeel.prefix'))"
  OUTPUT_VARIABLE cmeel_prefix OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(Eigen3 3.4 CONFIG QUIET PATHS "${cmeel_prefix}" NO_DEFAULT_PATH)
if(NOT Eigen3_FOUND)
  find_package(Eigen3 3.4 CONFIG QUIET)
endif()
if(NOT Eigen3_FOUND)
  include(FetchContent)
  # Only the headers are needed: a folder without a CMakeLists.txt skips Eigen's own build.
  FetchContent_Declare(eigen GIT_REPOSITORY https://gitlab.com/libeigen/eigen.git GIT_TAG 3.4.0
                       GIT_SHALLOW ON SOURCE_SUBDIR Eigen)
  FetchContent_MakeAvailable(eigen)
  add_library(Eigen3::Eigen INTERFACE IMPORTED)
  target_include_directories(Eigen3::Eigen INTERFACE "${eigen_SOURCE_DIR}")
endif()
