cmake_minimum_required(VERSION 3.22)
project(app ${LANGUAGE})
file(GLOB source ../${LANGUAGE}.*)
add_executable(app ${source})

find_package(poolkit 0.1 REQUIRED)
target_link_libraries(app PRIVATE poolkit::poolkit)
