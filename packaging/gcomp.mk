# Rules for GNU Make that build NAME.o and NAME.h from NAME.onnx, NAME.json or
# NAME.mlir, again whenever the model or one of its weight files changes:
#
#   include $(shell gcomp --print-include-dir)/gcomp.mk
#   app: app.o model.o
#   app.o: model.h
#   model.o: GCOMPFLAGS += --dim batch=1

GCOMP ?= gcomp
# One folder has all the depfiles, so they are found wherever the objects are.
GCOMP_DEPDIR ?= .gcomp
# For the compiler that includes gcomp_pool.h.
GCOMP_INCLUDE_DIR := $(patsubst %/,%,$(dir $(lastword $(MAKEFILE_LIST))))

# The recipe, also for rules of your own.
define COMPILE.gcomp
@mkdir -p '$(GCOMP_DEPDIR)'
$(GCOMP) '$<' -o '$@' $(GCOMPFLAGS) -MP -MF '$(GCOMP_DEPDIR)/$(subst /,+,$@).d'
endef

# The object's rule writes the header too. It alone runs gcomp, so that flags
# set on the object apply whichever file Make asks for first.
define gcomp_rules
%.o: %.$(1)
	$$(COMPILE.gcomp)
%.h: %.$(1) %.o
	@test -f '$$@' || $$(MAKE) --no-print-directory -W '$$<' '$$*.o'
	@touch -c '$$@'
endef
$(foreach ending,onnx json mlir,$(eval $(call gcomp_rules,$(ending))))

gcomp_default_goal := $(.DEFAULT_GOAL)
-include $(wildcard $(GCOMP_DEPDIR)/*.d)
.DEFAULT_GOAL := $(gcomp_default_goal)
