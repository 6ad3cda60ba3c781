cmake_minimum_required(VERSION 3.20)
project(tenon_python LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_UNITY_BUILD ON)
set(TENON_WARNINGS "" CACHE STRING "Warning options for the package's own sources")
separate_arguments(warnings UNIX_COMMAND "${TENON_WARNINGS}")

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

# CMake itself looks in CMAKE_PREFIX_PATH, and beside the folders in PATH.
string(REPLACE ":" ";" pkgconfig_folders "$ENV{PKG_CONFIG_PATH}")
list(TRANSFORM pkgconfig_folders APPEND "/../cmake/Tenon")
find_package(Tenon CONFIG QUIET HINTS ${pkgconfig_folders})
if(NOT Tenon_FOUND)
    message(FATAL_ERROR "No installed Tenon was found. Put the folder of the `tenon` command in PATH, and try again.")
endif()
get_target_property(tenon_headers Tenon::mca INTERFACE_INCLUDE_DIRECTORIES)
if(NOT EXISTS "${tenon_headers}/tenon/detail/binding.hpp")
    message(FATAL_ERROR "The Tenon in ${Tenon_DIR} is older than this package. Install a newer one first.")
endif()

# A process has one libstdc++: the first that is loaded. Conda's packages need their environment's, so where that is
# newer than the compiler's, the modules must find it too.
execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libstdc++.so.6
    OUTPUT_VARIABLE of_compiler OUTPUT_STRIP_TRAILING_WHITESPACE)
file(REAL_PATH "${of_compiler}" of_compiler)
file(REAL_PATH "${Python_STDLIB}/../libstdc++.so.6" of_python)
string(REGEX MATCH "[0-9][0-9.]*$" compiler_version "${of_compiler}")
string(REGEX MATCH "[0-9][0-9.]*$" python_version "${of_python}")
if(EXISTS "${of_python}" AND python_version VERSION_GREATER compiler_version)
    cmake_path(GET of_python PARENT_PATH CMAKE_INSTALL_RPATH)
    set(CMAKE_BUILD_RPATH "${CMAKE_INSTALL_RPATH}")
endif()

nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS
    src/buffer.cpp src/call.cpp src/module.cpp src/symmetric.cpp src/team.cpp)
target_compile_options(_core PRIVATE ${warnings})
target_include_directories(_core PRIVATE src)
target_link_libraries(_core PRIVATE Tenon::tenon)
install(TARGETS _core LIBRARY DESTINATION tenon)

# The backend is compiled against the PyTorch that it will run with. pip hides that from an isolated build through the
# environment, which -E ignores.
foreach(options "" "-E")
    execute_process(COMMAND "${Python_EXECUTABLE}" ${options} "${CMAKE_CURRENT_SOURCE_DIR}/find_torch.py"
        "${CMAKE_CURRENT_BINARY_DIR}" RESULT_VARIABLE lacks_torch ERROR_VARIABLE why_no_torch)
    if(NOT lacks_torch)
        break()
    endif()
endforeach()
if(lacks_torch)
    message(STATUS "Building without tenon.torch: ${why_no_torch}")
    return()
endif()

include("${CMAKE_CURRENT_BINARY_DIR}/torch.cmake")
Python_add_library(_backend MODULE WITH_SOABI
    src/backend/backend.cpp src/backend/future_watchers.cpp src/backend/group.cpp src/backend/module.cpp src/backend/sparse.cpp
    src/backend/submission.cpp src/backend/work.cpp)
target_compile_options(_backend PRIVATE -O2 ${warnings})
target_include_directories(_backend PRIVATE src)
target_include_directories(_backend SYSTEM PRIVATE ${torch_include_folders})
target_link_directories(_backend PRIVATE ${torch_library_folders})
target_link_libraries(_backend PRIVATE Tenon::tenon c10 torch_cpu torch_python)
install(TARGETS _backend LIBRARY DESTINATION tenon/torch)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/built_for.txt" DESTINATION tenon/torch)
