# Builds the extension for one instruction set, with setup.py's flags. Unlike setup.py it follows
# each file's own includes, so a change to a kernel compiles only the kernels.
FLAGS := -std=c++17 -O3 -ffp-contract=off -g0 -fwrapv -DNDEBUG -fPIC -MMD -MP -Ipywarp/_cpu
PASSES := $(basename $(notdir $(wildcard pywarp/_cpu/*.pyx)))
RECIPES := tests/cpu/simd/Makefile

all: $(PASSES:%=pywarp/_cpu/%.abi3.so)

pywarp/_cpu/machine.abi3.so: build/kernels.o
pywarp/_cpu/%.abi3.so: build/%.o
	$(CXX) -shared -fopenmp $^ -o $@

build/%.o: build/cython/pywarp/_cpu/%.cpp $(RECIPES)
	$(CXX) $(FLAGS) -fopenmp -DPy_LIMITED_API=0x030B0000 -DPYWARP_HAS_$(ISA) $(PASS_FLAGS) -c $< -o $@

build/kernels.o: pywarp/_cpu/simd/kernels.cpp $(RECIPES)
	$(CXX) $(FLAGS) -fno-exceptions -DPYWARP_$(ISA) $(KERNEL_FLAGS) -c $< -o $@

.SECONDARY: $(PASSES:%=build/%.o)
-include $(wildcard build/*.d)
