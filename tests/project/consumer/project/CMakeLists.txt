cmake_minimum_required(VERSION 3.16)
project(hello LANGUAGES ${LANGUAGE})

find_package(fanfare ${WANTED_VERSION} REQUIRED)

add_executable(hello_shared ${SOURCE})
target_link_libraries(hello_shared fanfare::fanfare)

add_executable(hello_static ${SOURCE})
target_link_libraries(hello_static fanfare::static)
