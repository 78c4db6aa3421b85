# Lets GNU Make find CUDA, however the user installed it. Copy this file into your project, and start the Makefile with:
#
#   include find_cuda.mk
#
# Recipes can then call nvcc, include CUDA's headers and link its libraries with no -I or -L. It sets
#
#   FIND_CUDA_NVCC                           empty if there is no toolkit, and then the environment stays as it is
#   FIND_CUDA_ROOT                           to write in place of /usr/local/cuda
#   $(call cuda_architectures,52 sm_80 9.0)  the same list, with the nearest in place of each that this nvcc lacks
#
# Roots in FIND_CUDA_FIRST are tried before all others. From cudamatrix, under the MIT licence.

# So that $(lastword $(MAKEFILE_LIST)) is still the file that included this one.
MAKEFILE_LIST := $(filter-out $(lastword $(MAKEFILE_LIST)),$(MAKEFILE_LIST))

ifndef _cuda_cpu
_cuda_cpu := $(shell uname -m)
_cuda_space := $(subst ,, )
_cuda_path_list = $(subst $(_cuda_space),:,$(strip $1))
_cuda_newest_first = $(if $(wildcard $1),$(shell ls -d $1 | sort -Vr))
_cuda_which = $(if $1,$(shell command -v $(firstword $1) 2>/dev/null))
# The toolkit of an nvcc. It may be a wrapper that lives elsewhere, so it is also asked.
_cuda_top = $(shell $1 -v nothing 2>&1 | sed -n 's/^.. TOP=//p')
_cuda_around = $(foreach nvcc,$(call _cuda_which,$1),$(dir $(nvcc)).. $(call _cuda_top,$(nvcc)))
_cuda_site_packages := $(shell python3 -c "import sysconfig; print(sysconfig.get_path('platlib'))" 2>/dev/null)

# The user's choice, then what came with Python, then the system's. Makefiles go by PATH more than by variables.
_cuda_places := $(call _cuda_around,$(NVCC)) $(FIND_CUDA_FIRST) $(call _cuda_around,$(CUDACXX)) $(call _cuda_around,nvcc)
_cuda_places += $(subst :, ,$(CUDAToolkit_ROOT) $(CUDA_HOME) $(CUDA_PATH) $(CUDA_ROOT) $(NVHPC_CUDA_HOME))
_cuda_places += $(call _cuda_newest_first,$(_cuda_site_packages)/nvidia/cu[0-9]*) $(CONDA_PREFIX)
_cuda_places += /usr/local/cuda $(call _cuda_newest_first,/usr/local/cuda-*) /opt/cuda
_cuda_places += $(call _cuda_newest_first,/opt/nvidia/hpc_sdk/Linux_$(_cuda_cpu)/*.*/cuda/*.*) /usr

# Looks for files, since every install names its directories differently.
_cuda_main = $1/targets/$(_cuda_cpu)-linux $1/targets/$(subst aarch64,sbsa,$(_cuda_cpu))-linux $1
_cuda_header = $(firstword $(wildcard $(addsuffix /include/cuda_runtime.h,$(call _cuda_main,$1))))
_cuda_is_whole = $(and $(wildcard $1/bin/nvcc),$(call _cuda_header,$1))
# The HPC SDK's cuda/bin is a link into the real root, cuda/X.Y.
_cuda_roots := $(foreach place,$(_cuda_places),$(patsubst %/bin/nvcc,%,$(realpath $(place)/bin/nvcc)) $(realpath $(place)))
_cuda_root := $(firstword $(foreach root,$(_cuda_roots),$(if $(call _cuda_is_whole,$(root)),$(root))))

FIND_CUDA_ROOT := $(firstword $(_cuda_root) $(FIND_CUDA_FIRST) /usr/local/cuda)
FIND_CUDA_NVCC := $(addsuffix /bin/nvcc,$(_cuda_root))

ifneq ($(_cuda_root),)
# The runfile keeps CUPTI apart, and the HPC SDK the math libraries. CUDA 13 moved Thrust and CUB to cccl/.
_cuda_parts := $(patsubst %/include/cuda_runtime.h,%,$(call _cuda_header,$(_cuda_root)))
_cuda_parts += $(_cuda_root)/extras/CUPTI $(abspath $(_cuda_root)/../../math_libs/$(notdir $(_cuda_root)))
_cuda_in_parts = $(wildcard $(foreach part,$(_cuda_parts),$(addprefix $(part)/,$1)))
_cuda_includes := $(filter-out /usr/include,$(call _cuda_in_parts,include include/cccl))
_cuda_libraries := $(filter-out /usr/lib64 /usr/lib,$(call _cuda_in_parts,lib64 lib))
_cuda_stubs := $(call _cuda_in_parts,lib64/stubs lib/stubs lib/$(_cuda_cpu)-linux-gnu/stubs)

# The wheels have libcudart.so.13 and no libcudart.so, which is the name that -lcudart looks for.
ifeq ($(wildcard $(_cuda_root)/lib/libcudart.so),)
ifneq ($(wildcard $(_cuda_root)/lib/libcudart.so.*),)
_cuda_links := $(CURDIR)/.cuda-libraries
$(shell mkdir -p "$(_cuda_links)" && cd "$(_cuda_links)" && echo '*' > .gitignore && \
  for file in $(_cuda_root)/lib/lib*.so.*; do name=`basename $$file`; ln -sf $$file $${name%.so.*}.so; done)
endif
endif

export CUDA_HOME := $(_cuda_root)
export CUDA_PATH := $(_cuda_root)
export CPATH := $(call _cuda_path_list,$(CPATH) $(_cuda_includes))
export LIBRARY_PATH := $(call _cuda_path_list,$(LIBRARY_PATH) $(_cuda_libraries) $(_cuda_links) $(_cuda_stubs))
ifeq ($(filter /usr /usr/%,$(_cuda_root)),) # elsewhere, no installer has told the loader
export LD_RUN_PATH := $(call _cuda_path_list,$(LD_RUN_PATH) $(_cuda_libraries))
endif
ifneq ($(realpath $(call _cuda_which,nvcc)),$(realpath $(FIND_CUDA_NVCC)))
export PATH := $(_cuda_root)/bin:$(PATH)
endif

_cuda_known := $(shell $(FIND_CUDA_NVCC) --list-gpu-arch 2>/dev/null | sed -n 's/^compute_//p' | sort -n)
endif

# Of sm_90a or 9.0, the number is 90.
_cuda_number = $(subst .,,$(patsubst %a,%,$(patsubst %f,%,$(lastword $(subst _, ,$1)))))
_cuda_nearest = $(shell for known in $(_cuda_known); do [ $$known -ge $1 ] && break; done; echo $$known)
_cuda_dotted = $(if $(findstring .,$1),$(shell echo $2 | sed 's/.$$/.&/'),$2)
_cuda_replaced = $(subst $(lastword $(subst _, ,$1)),$(call _cuda_dotted,$1,$(call _cuda_nearest,$(call _cuda_number,$1))),$1)
_cuda_is_lacking = $(and $(_cuda_known),$(filter-out $(_cuda_known),$(call _cuda_number,$1)))
_cuda_warn = $(warning This nvcc lacks sm_$1, so building for sm_$(call _cuda_nearest,$1))
_cuda_warn_once = $(if $(filter $1,$(_cuda_warned)),,$(eval _cuda_warned += $1)$(call _cuda_warn,$1))
_cuda_instead = $(call _cuda_warn_once,$(call _cuda_number,$1))$(call _cuda_replaced,$1)
cuda_architectures = $(foreach each,$1,$(if $(call _cuda_is_lacking,$(each)),$(call _cuda_instead,$(each)),$(each)))
endif
