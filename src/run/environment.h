#pragma once

// What a run's processes are told: the policy, and the variables that load the interposer.

#include <map>
#include <string>

#include "src/run/descriptor.h"
#include "src/run/run.h"

namespace cuvet {

// Throws RunError if the requested device is not there.
Policy make_policy(const RunRequest& request);

struct Environment {
  explicit Environment(const Policy& policy);

  std::map<std::string, std::string> variables;
  Descriptor library_dir;  // open while the variables name the libraries through it
};

}  // namespace cuvet
