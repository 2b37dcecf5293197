// libstdc++ keeps the members of std::string in its library, unless it is told so. That library is not linked.
#include_next <bits/c++config.h>

#undef _GLIBCXX_EXTERN_TEMPLATE
#define _GLIBCXX_EXTERN_TEMPLATE -1
