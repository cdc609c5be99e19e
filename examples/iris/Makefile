# Names an iris from four measurements, with a scikit-learn pipeline: make run
# Needs: pip install scikit-learn skl2onnx
GCOMP ?= gcomp
PYTHON ?= python3
CFLAGS = -O2 -Wall -I.
LDLIBS = -lm

predict: predict.o iris.o
predict.o: iris.h
iris.o: GCOMPFLAGS += --shape X=1,4

iris.onnx flowers.txt expected.txt &: train.py
	$(PYTHON) train.py iris.onnx flowers.txt expected.txt

run: predict
	echo 6.1 2.8 4.7 1.2 | ./predict

check: predict flowers.txt expected.txt
	./predict < flowers.txt | diff expected.txt -
	@echo "The same as scikit-learn"

clean:
	$(RM) -r predict *.o iris.h iris.onnx flowers.txt expected.txt .gcomp

.PHONY: run check clean
.DELETE_ON_ERROR:
include $(shell $(GCOMP) --print-include-dir)/gcomp.mk
