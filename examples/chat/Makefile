# Chats with SmolLM2-135M in 4 bits. Needs: pip install onnxruntime-genai torch
# transformers onnx onnx-ir
GCOMP ?= gcomp
PYTHON ?= python3
CFLAGS = -O2 -Wall -pthread -I. -I$(GCOMP_INCLUDE_DIR)
LDLIBS = -lm -pthread
PROMPT ?= Why is the sky blue?

chat: chat.o tokenizer.o lm.o | tokens.txt
chat.o: lm.o
lm.o: built/model.onnx
	$(COMPILE.gcomp)
lm.o: GCOMPFLAGS += --dim batch_size=1 --dim kv_cache_dim=64 \
    --dim sequence_length=1..128 --dim past_sequence_length=0..2048 \
    --dim total_sequence_length=1..2048 \
    --state 'past_key_values.*=present.*' --last logits=1

built/model.onnx:
	$(PYTHON) -m onnxruntime_genai.models.builder -o built -c built/cache -p int4 \
	    -m HuggingFaceTB/SmolLM2-135M-Instruct -e cpu --extra_options hf_token=false
tokens.txt: tokens.py built/model.onnx
	$(PYTHON) tokens.py built/tokenizer.json > $@

run: chat
	echo "$(PROMPT)" | ./chat

check: chat
	$(PYTHON) check.py

clean:
	$(RM) -r chat *.o lm.h built tokens.txt .gcomp

.PHONY: run check clean
.DELETE_ON_ERROR:
include $(shell $(GCOMP) --print-include-dir)/gcomp.mk
