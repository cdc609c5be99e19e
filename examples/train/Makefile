# Trains a small network on the device. One call is one step of gradient
# descent, which updates the weights in place.
GCOMP ?= gcomp
CFLAGS = -O2 -Wall -I.
LDLIBS = -lm

train: train.o step.o
train.o: step.h
step.o: GCOMPFLAGS += --dim batch=32 --dim hidden=16 --state 'old.*=new.*'

run: train
	./train

clean:
	$(RM) -r train *.o step.h .gcomp

.PHONY: run clean
include $(shell $(GCOMP) --print-include-dir)/gcomp.mk
