# A user's project, built against the installed package.
cmake_minimum_required(VERSION 4.4)
project(user C)
find_package(orthon 0.1 REQUIRED)
add_executable(with_cmake ${EXAMPLE})
target_link_libraries(with_cmake PRIVATE orthon::orthon)
