GCOMP ?= gcomp
CFLAGS = -O2 -Wall -I. -fopenmp
LDFLAGS = -fopenmp
LDLIBS = -lm

main: main.o model.o
main.o: model.h

run: main
	./main

clean:
	$(RM) -r main *.o model.h .gcomp

.PHONY: run clean
include $(shell $(GCOMP) --print-include-dir)/gcomp.mk
