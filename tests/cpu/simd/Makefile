# Builds the extension for one instruction set, with setup.py's flags. Unlike setup.py it follows
# each file's own includes, so a change to a kernel compiles only the kernels.
FLAGS := -std=c++17 -O3 -ffp-contract=off -g0 -fwrapv -DNDEBUG -fPIC -MMD -MP -Ipywarp/_cpu
PASSES := $(basename $(shell find pywarp/_cpu -name '*.pyx'))
KERNELS := $(patsubst %.cpp,build/kernels/%.o,$(wildcard pywarp/_cpu/simd/*/*.cpp))
RECIPES := tests/cpu/simd/Makefile

all: $(PASSES:%=%.abi3.so)

pywarp/_cpu/common/machine.abi3.so: $(KERNELS)
$(PASSES:%=%.abi3.so): %.abi3.so: build/passes/%.o
	$(CXX) -shared -fopenmp $^ -o $@

build/passes/%.o: build/cython/%.cpp $(RECIPES)
	@mkdir -p $(@D)
	$(CXX) $(FLAGS) -fopenmp -DPy_LIMITED_API=0x030B0000 -DPYWARP_HAS_$(ISA) $(PASS_FLAGS) -c $< -o $@

build/kernels/%.o: %.cpp $(RECIPES)
	@mkdir -p $(@D)
	$(CXX) $(FLAGS) -fno-exceptions -DPYWARP_$(ISA) $(KERNEL_FLAGS) -c $< -o $@

.SECONDARY: $(PASSES:%=build/passes/%.o)
-include $(PASSES:%=build/passes/%.d) $(KERNELS:.o=.d)
