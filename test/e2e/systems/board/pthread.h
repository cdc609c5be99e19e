/* On one core, each of runner.c's threads runs to its end as it starts. */

#include <sys/types.h>

#define pthread_create(thread, attributes, run, argument)                      \
  ((void)(thread), run(argument) != NULL)
#define pthread_join(thread, result) ((void)(thread))
