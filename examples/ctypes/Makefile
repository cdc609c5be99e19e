GCOMP ?= gcomp
PYTHON ?= python3
VPATH = ../mlp

run: run.py model.so
	$(PYTHON) $< ./model.so

model.so: model.json
	$(GCOMP) $< --dim batch=1 -o $@

clean:
	$(RM) model.so model.h

.PHONY: run clean
