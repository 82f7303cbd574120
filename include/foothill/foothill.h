/* What Foothill adds to the CANN interfaces. A program that must also build on Ascend leaves this out. Valid C. */
#ifndef FOOTHILL_FOOTHILL_H
#define FOOTHILL_FOOTHILL_H

#include "acl/acl_base.h"

#ifdef __cplusplus
extern "C" {
#endif

/* "major.minor.patch". */
ACL_FUNC_VISIBILITY const char* foothillGetVersion(void);

/* The kernel family that multiplies tensors of this type under the current settings, such as "avx512".
   Null, with a message for aclGetRecentErrMsg, if there is none. */
ACL_FUNC_VISIBILITY const char* foothillGetKernelName(aclDataType dataType);

#ifdef __cplusplus
}
#endif

#endif
