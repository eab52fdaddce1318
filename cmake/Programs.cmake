# Each of these files is one program in the build folder, named after the file.
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

get_filename_component(default_corpus ${PROJECT_SOURCE_DIR}/../shared/corpus ABSOLUTE)
set(LOCHAN_CORPUS_DIR ${default_corpus} CACHE PATH "Files and tables made by other writers")

# lochan_add_programs(GROUP PATTERN LIBRARY...) adds the programs, a target GROUP that builds them
# all, and a variable GROUP that lists them.
function(lochan_add_programs group pattern)
    file(GLOB sources CONFIGURE_DEPENDS ${pattern})
    add_custom_target(${group})
    set(names "")
    foreach(source IN LISTS sources)
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} ${source})
        target_link_libraries(${name} PRIVATE ${ARGN})
        add_dependencies(${group} ${name})
        list(APPEND names ${name})
    endforeach()
    set(${group} ${names} PARENT_SCOPE)
endfunction()

file(GLOB support_sources CONFIGURE_DEPENDS tests/unit/support/*.c)
add_library(unit_settings INTERFACE)
target_include_directories(unit_settings INTERFACE tests/unit)
target_compile_definitions(unit_settings INTERFACE LOCHAN_CORPUS_DIR="${LOCHAN_CORPUS_DIR}")
target_link_libraries(unit_settings INTERFACE lochan_internal PkgConfig::cmocka)
set(unit_libraries unit_settings)
if(support_sources)
    add_library(unit_support STATIC ${support_sources})
    target_link_libraries(unit_support PUBLIC unit_settings)
    set(unit_libraries unit_support)
endif()

lochan_add_programs(unit_tests tests/unit/*_test.c ${unit_libraries})
lochan_add_programs(test_tools tests/tools/*.c lochan_internal)
target_link_options(faulty_write PRIVATE LINKER:--wrap=conflict_check,--wrap=system_clock_ms)
lochan_add_programs(benchmarks bench/*.c lochan_internal)
lochan_add_programs(examples examples/*.c lochan_static)

foreach(name IN LISTS unit_tests)
    add_test(NAME ${name} COMMAND ${name})
endforeach()

# A fuzz target is driven by libFuzzer where the code is instrumented for it (see scripts/fuzz).
# Elsewhere it is a test, which replays the inputs in tests/fuzz/inputs.
file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/support/*.c)
add_library(fuzz_support STATIC ${fuzz_sources})
target_include_directories(fuzz_support PUBLIC tests/fuzz)
target_link_libraries(fuzz_support PUBLIC lochan_internal)
if(LOCHAN_SANITIZE MATCHES fuzzer-no-link)
    # libFuzzer comes first on the line, so its main() is taken and not that of replay.c.
    target_link_options(fuzz_support INTERFACE -fsanitize=fuzzer)
endif()
lochan_add_programs(fuzz_targets tests/fuzz/*_fuzz.c fuzz_support)
add_dependencies(unit_tests fuzz_targets)
foreach(name IN LISTS fuzz_targets)
    string(REPLACE _fuzz "" parser ${name})
    add_test(NAME ${name} COMMAND ${name} ${PROJECT_SOURCE_DIR}/tests/fuzz/inputs/${parser})
endforeach()
