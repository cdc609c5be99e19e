# Generates text with distilgpt2. Needs: pip install torch transformers onnx
GCOMP ?= gcomp
PYTHON ?= python3
CFLAGS = -O2 -Wall -I.
LDLIBS = -lm
PROMPT ?= The lighthouse keeper climbed the stairs for the last time that night, \
looked out over the water, and saw
COUNT ?= 32

generate: generate.o gpt.o
generate.o: gpt.h
gpt.o: GCOMPFLAGS += --entry prefill:seq=16 --entry decode:seq=1 \
                     --state 'past.*=present.*'

gpt.onnx: export.py
	$(PYTHON) export.py $@

# The program works on token numbers; text.py converts, and calls it.
run: generate
	$(PYTHON) text.py --count $(COUNT) "$(PROMPT)"

check: generate
	$(PYTHON) text.py --check --count $(COUNT) "$(PROMPT)"

clean:
	$(RM) -r generate *.o gpt.h gpt.onnx .gcomp __pycache__

.PHONY: run check clean
.DELETE_ON_ERROR:
include $(shell $(GCOMP) --print-include-dir)/gcomp.mk
