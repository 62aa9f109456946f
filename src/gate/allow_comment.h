#pragma once

#include "src/report/report.h"

namespace cuvet {

// Suppresses the finding if `// cuvet: allow(RULE, ...) reason` stands on its line or a caller's, or alone on the line
// above. A mistyped rule there suppresses nothing, and adds a note to the finding.
void apply_allow_comments(ReportedFinding& finding, const Excerpts& excerpts);

}  // namespace cuvet
