cmake_minimum_required(VERSION 3.22)
project(app CXX)
add_executable(app ../app.cc)

find_package(poolkit 0.1 REQUIRED)
target_link_libraries(app PRIVATE poolkit::poolkit)
