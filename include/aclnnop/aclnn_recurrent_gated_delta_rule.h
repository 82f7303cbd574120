// For programs that include this header and call nothing in it: Foothill does not implement its operators.
#ifndef FOOTHILL_ACLNNOP_RECURRENT_GATED_DELTA_RULE_H
#define FOOTHILL_ACLNNOP_RECURRENT_GATED_DELTA_RULE_H

#include "aclnn/aclnn_base.h"
#include "aclnn_util.h"

#endif
