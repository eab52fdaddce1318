# Builds the example against an installed lochan:
#   cmake -S examples -B example-build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build example-build
cmake_minimum_required(VERSION 3.22)
project(lochan_examples LANGUAGES C)

find_package(lochan 0.1 REQUIRED)

add_executable(upsert upsert.c)
target_link_libraries(upsert PRIVATE lochan::lochan)

add_executable(upsert_static upsert.c)
target_link_libraries(upsert_static PRIVATE lochan::static)
