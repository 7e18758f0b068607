cmake_minimum_required(VERSION 3.24...4.0)
project(nnklcpp LANGUAGES CXX)

option(NNKLCPP_WERROR "Treat compiler warnings as errors" OFF)
option(NNKLCPP_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(NNKLCPP_UNITY "Compile the bindings as one file" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# Link-time optimisation would mix code that was compiled for different instruction sets.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(OpenMP COMPONENTS CXX)
include(CheckCXXSymbolExists)
include(cpp/eigen.cmake)

add_compile_options(-Wall -Wextra -Wshadow -fno-math-errno -fno-trapping-math
  $<$<BOOL:${NNKLCPP_WERROR}>:-Werror>)
if(NNKLCPP_SANITIZE)
  add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=address,undefined)
endif()
include_directories(cpp)

pybind11_add_module(_core
  cpp/bindings/bind_batch.cpp
  cpp/bindings/bind_estimate.cpp
  cpp/bindings/bind_ratio.cpp
  cpp/bindings/bind_densities.cpp
  cpp/bindings/bind_information.cpp
  cpp/bindings/bind_learners.cpp
  cpp/bindings/bind_model.cpp
  cpp/bindings/bind_permutation.cpp
  cpp/bindings/bind_preprocess.cpp
  cpp/bindings/bind_search.cpp
  cpp/bindings/bind_selection.cpp
  cpp/bindings/bind_changes.cpp
  cpp/bindings/bind_subgroups.cpp
  cpp/bindings/gil.cpp
  cpp/bindings/module.cpp
  cpp/loops/breaks.cpp
  cpp/loops/dependence.cpp
  cpp/loops/label_sums.cpp
  cpp/loops/neighbour_terms.cpp
  cpp/loops/pair_means.cpp
  cpp/loops/rank_boxes.cpp
  cpp/loops/small_pairs.cpp
  cpp/models/ball_mass.cpp
  cpp/models/densities.cpp
  cpp/models/features.cpp
  cpp/models/logistic.cpp
  cpp/models/ordering.cpp
  cpp/models/ratio.cpp
  cpp/models/mixtures.cpp
  cpp/models/regions.cpp
  cpp/models/tiles.cpp
  cpp/models/transform.cpp
  cpp/models/whitening.cpp
  cpp/loops/votes.cpp
  cpp/metric/eigensolver.cpp
  cpp/metric/local_metric.cpp
  cpp/metric/model.cpp
  cpp/parallel.cpp
  cpp/models/near_rows.cpp
  cpp/models/network.cpp
  cpp/models/residuals.cpp
  cpp/models/shrinkage.cpp
  cpp/models/stacking.cpp
  cpp/preprocess/association.cpp
  cpp/preprocess/cells.cpp
  cpp/preprocess/noise.cpp
  cpp/preprocess/ranks.cpp
  cpp/preprocess/regular.cpp
  cpp/preprocess/scan.cpp
  cpp/preprocess/sorting.cpp
  cpp/models/trees.cpp
  cpp/search/filter.cpp
  cpp/search/index.cpp
  cpp/search/metric.cpp
  cpp/search/scan.cpp
  cpp/search/tree.cpp
  cpp/search/tree_build.cpp
  cpp/subgroups/beam.cpp
  cpp/subgroups/bins.cpp
  cpp/subgroups/conditions.cpp
  cpp/subgroups/contrast.cpp
  cpp/subgroups/count.cpp
  cpp/simd/dispatch.cpp
)
# Each binding file would instantiate the same large part of pybind11. While editing one, leave this off.
get_target_property(bindings _core SOURCES)
list(FILTER bindings INCLUDE REGEX "/bindings/")
set_source_files_properties(${bindings} PROPERTIES UNITY_GROUP bindings)
set_target_properties(_core PROPERTIES UNITY_BUILD ${NNKLCPP_UNITY} UNITY_BUILD_MODE GROUP)
# Without fused multiply-adds, the code that decides gives the same distances on every CPU.
target_compile_options(_core PRIVATE -ffp-contract=off)
target_compile_definitions(_core PRIVATE EIGEN_MPL2_ONLY EIGEN_DONT_PARALLELIZE)
target_link_libraries(_core PRIVATE Eigen3::Eigen)

if(OpenMP_CXX_FOUND)
  target_link_libraries(_core PRIVATE OpenMP::OpenMP_CXX)
  # GCC reports OpenMP 4.5 but has this 5.0 call, so only linking tells.
  set(CMAKE_REQUIRED_LIBRARIES OpenMP::OpenMP_CXX)
  check_cxx_symbol_exists(omp_pause_resource_all omp.h NNKLCPP_HAS_OMP_PAUSE)
  target_compile_definitions(_core PRIVATE $<$<BOOL:${NNKLCPP_HAS_OMP_PAUSE}>:NNKLCPP_HAS_OMP_PAUSE>)
else()
  message(WARNING "Building without OpenMP: the core will use one thread.")
  # The simd pragmas need no runtime.
  target_compile_options(_core PRIVATE -fopenmp-simd -Wno-unknown-pragmas)
endif()

# One kernel source, compiled once per instruction set. cpp/simd/dispatch.cpp picks at run time.
function(add_kernels name)
  add_library(kernels_${name} OBJECT cpp/search/kernels.cpp cpp/models/dense.cpp
    cpp/models/near_kernel.cpp cpp/models/network_kernel.cpp cpp/models/tree_kernel.cpp
    cpp/loops/vote_kernel.cpp cpp/metric/householder_kernel.cpp)
  target_compile_definitions(kernels_${name} PRIVATE NNKLCPP_ISA=${name})
  target_compile_options(kernels_${name} PRIVATE -ffp-contract=fast ${ARGN})
  target_link_libraries(_core PRIVATE kernels_${name})
endfunction()
# These decide votes, splits and neighbours, so every instruction set must round alike.
set_source_files_properties(cpp/loops/vote_kernel.cpp cpp/models/tree_kernel.cpp
  cpp/metric/householder_kernel.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

add_kernels(baseline)
# The compiler knows its target. CMake's processor name differs by system and in cross-builds.
check_cxx_symbol_exists(__x86_64__ "" NNKLCPP_HAS_X86_KERNELS)
if(NNKLCPP_HAS_X86_KERNELS)
  set_source_files_properties(cpp/simd/dispatch.cpp PROPERTIES
    COMPILE_DEFINITIONS NNKLCPP_HAS_X86_KERNELS)
  add_kernels(avx2 -mavx2 -mfma)
  add_kernels(avx512 -mavx512f -mavx512dq -mfma)
endif()

install(TARGETS _core DESTINATION nnklcpp)
