/* Prints the five likeliest classes of a picture: classify LABELS IMAGE.ppm */

#include "resnet.h"

#include <stdio.h>

enum {
  HEIGHT = RESNET_PIXELS_DIM0,
  WIDTH = RESNET_PIXELS_DIM1,
  CLASSES = RESNET_PROBABILITIES_COUNT
};

static uint8_t pixels[RESNET_PIXELS_COUNT];
static float probabilities[CLASSES];
static char labels[CLASSES][256];
static char workspace[RESNET_WORKSPACE_SIZE(1)];

static int read_labels(const char *path) {
  FILE *file = fopen(path, "r");
  if (!file)
    return 0;
  int count = 0;
  while (count < CLASSES && fgets(labels[count], sizeof labels[0], file))
    ++count;
  fclose(file);
  return count == CLASSES;
}

static int read_image(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file)
    return 0;
  int width = 0;
  int height = 0;
  int fits = fscanf(file, "P6 %5d %5d 255%*c", &width, &height) == 2 &&
             width == WIDTH && height == HEIGHT &&
             fread(pixels, sizeof pixels, 1, file) == 1;
  fclose(file);
  return fits;
}

int main(int argc, char **argv) {
  if (argc != 3 || !read_labels(argv[1]) || !read_image(argv[2])) {
    fprintf(stderr,
            "usage: classify LABELS IMAGE, with %d labels and a binary PPM of "
            "%d x %d\n",
            CLASSES, WIDTH, HEIGHT);
    return 2;
  }

  int32_t status = resnet_run(pixels, probabilities, workspace, NULL);
  if (status != GCOMP_OK) {
    fprintf(stderr, "classify: %s\n", resnet_error(status));
    return 1;
  }

  for (int rank = 0; rank < 5; ++rank) {
    int best = 0;
    for (int i = 1; i < CLASSES; ++i)
      if (probabilities[i] > probabilities[best])
        best = i;
    printf("%.7f %3d %s", probabilities[best], best, labels[best]);
    probabilities[best] = -1;
  }
  return 0;
}
