add_executable(time_frame time_frame.c)
target_link_libraries(time_frame PRIVATE twite_media)
