cmake_minimum_required(VERSION 3.16)
project(Users C CXX)
find_package(Tenon 0.1 REQUIRED)

add_executable(count count.cpp)
target_link_libraries(count Tenon::tenon)
add_executable(ring ring.c)
target_link_libraries(ring Tenon::shmem)
