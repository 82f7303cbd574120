/* The AscendCL umbrella header. Valid C. */
#ifndef FOOTHILL_ACL_H
#define FOOTHILL_ACL_H

#include "acl_mdl.h"
#include "acl_rt.h"

#ifdef __cplusplus
extern "C" {
#endif

/* configPath is null, empty, or a JSON file. The file must parse; none of its keys has an effect here. */
ACL_FUNC_VISIBILITY aclError aclInit(const char* configPath);
ACL_FUNC_VISIBILITY aclError aclFinalize(void);

/* Takes this thread's error messages, newest first. Null if there are none; valid until the next call. */
ACL_FUNC_VISIBILITY const char* aclGetRecentErrMsg(void);

#ifdef __cplusplus
}
#endif

#endif
