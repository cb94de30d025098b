// The commands and options of `nicolo`.
#pragma once

namespace nicolo {

/// Executes the command that the arguments name, which may throw. If they are wrong, says how and
/// returns false.
bool runCommandLine(int argc, char **argv);

} // namespace nicolo
