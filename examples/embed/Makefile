# Embeds sentences of any length with one MiniLM object. Needs: pip install
# huggingface_hub, and for `make check` numpy and onnxruntime.
GCOMP ?= gcomp
PYTHON ?= python3
CFLAGS = -O2 -Wall -I.
LDLIBS = -lm
SENTENCES = "A cat sleeps on the sofa." "The kitten is napping on a couch." \
            "Interest rates rose again in March."

embed: embed.o minilm.o | vocab.txt
embed.o: minilm.h
minilm.o: GCOMPFLAGS += --dim batch_size=1 --dim sequence_length=1..512

minilm.onnx:
	$(PYTHON) download.py onnx/model.onnx $@
vocab.txt:
	$(PYTHON) download.py vocab.txt $@

run: embed
	./embed $(SENTENCES)

check: embed
	./embed --save tensors.bin $(SENTENCES)
	$(PYTHON) check.py minilm.onnx tensors.bin

clean:
	$(RM) -r embed *.o minilm.h minilm.onnx vocab.txt tensors.bin .gcomp

.PHONY: run check clean
.DELETE_ON_ERROR:
include $(shell $(GCOMP) --print-include-dir)/gcomp.mk
