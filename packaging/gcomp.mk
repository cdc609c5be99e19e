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

gcomp_quote = '$(subst ','\'',$(1))'

# The recipe, also for rules of your own.
define COMPILE.gcomp
@mkdir -p $(call gcomp_quote,$(GCOMP_DEPDIR))
$(GCOMP) $(call gcomp_quote,$<) -o $(call gcomp_quote,$@) $(GCOMPFLAGS) -MP -MF $(call gcomp_quote,$(GCOMP_DEPDIR)/$(subst /,+,$@).d)
endef

# The object's rule writes the header too. It alone runs gcomp, so that flags
# set on the object apply whichever file Make asks for first.
define gcomp_rules
%.o: %.$(1)
	$$(COMPILE.gcomp)
%.h: %.$(1) %.o
	@test -f $$(call gcomp_quote,$$@) || $$(MAKE) --no-print-directory \
	  -W $$(call gcomp_quote,$$<) $$(call gcomp_quote,$$*.o)
	@touch -c $$(call gcomp_quote,$$@)
endef
$(foreach ending,onnx json mlir,$(eval $(call gcomp_rules,$(ending))))

gcomp_default_goal := $(.DEFAULT_GOAL)
# As patterns, which keep a name with a space whole. That of ../model.o starts
# with a dot.
-include $(foreach files,$(GCOMP_DEPDIR)/*.d $(GCOMP_DEPDIR)/.*.d,$(if $(wildcard $(files)),$(files)))
.DEFAULT_GOAL := $(gcomp_default_goal)
