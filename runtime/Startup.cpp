// What a C compiler's start files and libc_nonshared.a would add to a shared library.

extern "C" {

void *dsoHandle asm("__dso_handle") = static_cast<void *>(&dsoHandle);

using Handler = void (*)();
[[gnu::visibility("default")]] void finalize(void *) asm("__cxa_finalize");
[[gnu::visibility("default")]] int registerAtFork(Handler, Handler, Handler,
                                                  void *) asm("__register_atfork");

int pthread_atfork(Handler prepare, Handler parent, Handler child) {
  return registerAtFork(prepare, parent, child, dsoHandle);
}

/// Without this, the fork handler would outlive dlclose.
[[gnu::destructor]] static void unregisterHandlers() { finalize(dsoHandle); }

} // extern "C"
