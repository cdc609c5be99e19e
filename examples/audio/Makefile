# Runs audio through an LSTM, block by block. Needs: pip install numpy onnx, and
# for `make check` onnxruntime.
GCOMP ?= gcomp
PYTHON ?= python3
CFLAGS = -O2 -Wall -I.
LDLIBS = -lm

effect: effect.o amp.o
effect.o: amp.h
amp.o: GCOMPFLAGS += --dim samples=64 --state h=next_h --state c=next_c

amp.onnx: amp.py
	$(PYTHON) amp.py model $@
dry.f32: amp.py
	$(PYTHON) amp.py notes $@
wet.f32: effect dry.f32
	./effect <dry.f32 >$@

run: wet.f32

check: wet.f32
	$(PYTHON) check.py amp.onnx dry.f32 wet.f32

clean:
	$(RM) -r effect *.o amp.h amp.onnx *.f32 .gcomp

.PHONY: run check clean
.DELETE_ON_ERROR:
include $(shell $(GCOMP) --print-include-dir)/gcomp.mk
