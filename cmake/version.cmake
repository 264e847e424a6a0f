# Sets HEADRACE_VERSION from the header, which holds the project's one version number.

set(header ${CMAKE_CURRENT_LIST_DIR}/../c_api/include/headrace.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(STRINGS ${header} parts REGEX "^#define HR_VERSION_")
list(TRANSFORM parts REPLACE "^#define HR_VERSION_[A-Z]+ " "")
list(JOIN parts . HEADRACE_VERSION)
