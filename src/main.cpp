#include <csignal>
#include <exception>

#include "src/cli/commands.h"
#include "src/cli/publisher.h"

namespace {

// Makes a failed write an error that can be reported. Unlike SIG_IGN, a handler is not inherited by the program.
void survive(int signal) {
  if (std::signal(signal, [](int) {}) == SIG_IGN) std::signal(signal, SIG_IGN);
}

}  // namespace

int main(int argc, char** argv) {
  survive(SIGPIPE);
  survive(SIGXFSZ);
  try {
    return cuvet::run_command_line({argv + 1, argv + argc});
  } catch (const cuvet::RunError& error) {
    cuvet::complain(error.what());
    return error.status;
  } catch (const std::exception& error) {
    cuvet::complain(error.what());
    return cuvet::kStatusFailed;
  }
}
