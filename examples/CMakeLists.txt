add_executable(camera camera.cc)
target_link_libraries(camera PRIVATE headrace::headrace)

enable_language(C)
add_executable(camera_c camera.c)
target_link_libraries(camera_c PRIVATE headrace::headrace_c)
set_target_properties(camera_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF UNITY_BUILD OFF)
target_compile_options(camera_c PRIVATE $<$<NOT:$<C_COMPILER_ID:MSVC>>:-Wpedantic>)
