GCOMP ?= gcomp
CFLAGS = -O2 -Wall -I.
LDLIBS = -lm

main: main.o model.o
main.o: model.h
model.o: GCOMPFLAGS += --dim batch=1

run: main
	./main

clean:
	$(RM) -r main *.o model.h .gcomp

.PHONY: run clean
include $(shell $(GCOMP) --print-include-dir)/gcomp.mk
