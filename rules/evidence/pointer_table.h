#pragma once

// A matrix that the host keeps as separate rows, behind an `int**` or a `vector<vector<int>>`, has its numbers in no
// one place. What lies at its start is the table of pointers to the rows.

#include "rules/model/run.h"

namespace cuvet::rules {

// Whether the first `bytes` of a copy's source are nothing but pointers to the host's own memory.
bool is_table_of_rows(const Copy& copy, std::uint64_t bytes);
// Whether a copy runs past the end of such a table, because it is sized for the rows.
bool overruns_table_of_rows(const Call& call, const Side& side);

}  // namespace cuvet::rules
