add_executable(camera camera.cc)
target_link_libraries(camera PRIVATE headrace::headrace)
