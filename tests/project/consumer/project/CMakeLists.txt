cmake_minimum_required(VERSION 3.16)
project(hello LANGUAGES ${LANGUAGE})

find_package(fanfare ${WANTED_VERSION} REQUIRED)

add_executable(hello_shared ${SOURCE})
target_link_libraries(hello_shared fanfare::fanfare)

add_executable(hello_static ${SOURCE})
target_link_libraries(hello_static fanfare::static)

add_executable(c_api_shared EXCLUDE_FROM_ALL ${SOURCE})
target_link_libraries(c_api_shared fanfare::c)

add_executable(c_api_static EXCLUDE_FROM_ALL ${SOURCE})
target_link_libraries(c_api_static fanfare::c_static)

set_target_properties(c_api_shared c_api_static PROPERTIES CXX_STANDARD 14)
