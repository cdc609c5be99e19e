# Molecular dynamics with forces from a neural potential. The network in
# potential.json is a rough fit to a Morse curve, summed over pairs of atoms.
GCOMP ?= gcomp
CFLAGS = -O2 -Wall -I.
LDLIBS = -lm

simulate: simulate.o potential.o
simulate.o: potential.h
potential.o: GCOMPFLAGS += --dim atoms=27 --grad energy=positions

run: simulate
	./simulate

clean:
	$(RM) -r simulate *.o potential.h .gcomp

.PHONY: run clean
include $(shell $(GCOMP) --print-include-dir)/gcomp.mk
