// Usage: loader PLUGIN CONFIG MANNER. Loads, uses and closes a plugin, twice, and exits on SIGUSR1.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>

int main(int argc, char** argv) {
  sigset_t cue;
  sigemptyset(&cue);
  sigaddset(&cue, SIGUSR1);
  sigprocmask(SIG_BLOCK, &cue, NULL);
  if (argc != 4) return 2;
  for (int round = 0; round < 2; ++round) {
    void* plugin = dlopen(argv[1], RTLD_NOW);
    if (!plugin) return fprintf(stderr, "%s\n", dlerror()), 1;
    void (*use)(const char*, const char*) = NULL;
    *(void**)&use = dlsym(plugin, "use");
    use(argv[2], argv[3]);
    dlclose(plugin);
  }
  fputs("closed\n", stderr);
  return sigwaitinfo(&cue, NULL) == SIGUSR1 ? 0 : 1;
}
