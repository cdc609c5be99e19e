# Classifies a picture with ResNet-18: make run IMAGE=photo.jpg
# Needs: pip install torch timm onnx pillow
GCOMP ?= gcomp
PYTHON ?= python3
CFLAGS = -O2 -Wall -I.
LDLIBS = -lm

classify: classify.o resnet.o
classify.o: resnet.h

resnet.onnx labels.txt &: resnet.py
	$(PYTHON) resnet.py export resnet.onnx labels.txt

image.ppm:
	$(PYTHON) resnet.py crop "$(or $(IMAGE),$(error add IMAGE=photo.jpg))" $@

run: classify labels.txt image.ppm
	./classify labels.txt image.ppm

check: classify labels.txt image.ppm
	./classify labels.txt image.ppm | $(PYTHON) resnet.py check image.ppm

clean:
	$(RM) -r classify *.o resnet.h resnet.onnx labels.txt image.ppm .gcomp

.PHONY: image.ppm run check clean
.DELETE_ON_ERROR:
include $(shell $(GCOMP) --print-include-dir)/gcomp.mk
