# Names waveforms with an 8-bit network, on an emulated Cortex-M4: make run
# Needs: pip install onnx onnxruntime
#        apt install gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm
GCOMP ?= gcomp
PYTHON ?= python3
CC = arm-none-eabi-gcc
TARGET_ARCH = -mcpu=cortex-m4 -mfloat-abi=hard
CFLAGS = -Os -Wall -I.
LDFLAGS = -nostartfiles --specs=nano.specs -Tboard.ld -Wl,--gc-sections,--print-memory-usage
LDLIBS = -lm
QEMU = qemu-system-arm -M mps2-an386 -display none -monitor none -serial null -nic none \
  -chardev stdio,id=out -semihosting-config enable=on,chardev=out

firmware: firmware.o board.o waves.o
firmware.o: waves.h signals.h
waves.o: GCOMPFLAGS += --target thumbv7em-none-eabihf -Os --dim batch=1

waves.onnx signals.h expected.txt &: train.py
	$(PYTHON) train.py waves.onnx signals.h expected.txt

run: firmware
	$(QEMU) -kernel firmware

check: firmware expected.txt
	$(QEMU) -kernel firmware < /dev/null | diff expected.txt -
	@echo "The same as ONNX Runtime"

clean:
	$(RM) -r firmware *.o waves.h waves.onnx signals.h expected.txt .gcomp

.PHONY: run check clean
.DELETE_ON_ERROR:
include $(shell $(GCOMP) --print-include-dir)/gcomp.mk
