// What every aclnn operator header builds on.
#ifndef FOOTHILL_ACLNN_BASE_H
#define FOOTHILL_ACLNN_BASE_H

#include "acl_meta.h"
#include "opdev/op_errno.h"

extern "C" {

// Optional: aclInit and aclFinalize cover them.
ACL_FUNC_VISIBILITY aclnnStatus aclnnInit(const char* configPath);
ACL_FUNC_VISIBILITY aclnnStatus aclnnFinalize();
}

#endif
