# run_in_bochs PYTEST_ARGUMENT...: runs the tests of the current folder on an emulated Skylake-X.
run_in_bochs() {
  local tools=$work/tools guest=$work/guest kernel
  if [[ ! -f $tools/.packages ]]; then
    kernel=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends/ {print $2}')
    unpack_debs "$tools" amd64 "${kernel:?run apt-get update}" busybox-static isolinux \
      syslinux-common genisoimage bochs-term
  fi
  rm -rf "$guest"
  mkdir -p "$guest"/{iso,plugins,root/{dev,proc,tmp}}

  # Compiles the byte code here, where that is quick.
  PYWARP_ISA='' "$python" -m pytest --collect-only -qq "$@" >/dev/null

  cp "$tools/bin/busybox" "$guest/root"
  {
    echo '#!/busybox sh'
    echo '/busybox mount -t proc proc /proc; /busybox mount -t devtmpfs dev /dev'
    export -p | grep -E ' (PYWARP_ISA|OPENBLAS_NUM_THREADS|PYTEST_DISABLE_PLUGIN_AUTOLOAD)=' |
      sed 's/^declare -x/export/'
    # NumPy's own loops stay off AVX-512, so that a failure points at ours.
    "$python" -c "
import os, shlex, sys, sysconfig
print('cd', shlex.quote(os.getcwd()))
print(shlex.join(['/busybox', 'env', 'NPY_DISABLE_CPU_FEATURES=X86_V4', 'OPENBLAS_CORETYPE=Nehalem',
  'HOME=/tmp', 'PYTHONPATH=' + sysconfig.get_path('purelib'), os.path.realpath(sys.executable),
  '-uBc', *sys.argv[1:]]))" "$run_pytest" --color=no "$@"
    echo 'echo "pytest exited with $?"; /busybox sleep 1; /busybox poweroff -f'
  } >"$guest/root/init"
  chmod +x "$guest/root/init"
  {
    "$python" tests/cpu/simd/initramfs.py
    (cd "$guest/root" && find . | "$tools/bin/busybox" cpio -o -H newc)
  } >"$guest/iso/initrd"

  cp "$tools"/boot/vmlinuz-* "$guest/iso/linux"
  cp "$tools"/usr/lib/{ISOLINUX/isolinux.bin,syslinux/modules/bios/ldlinux.c32} "$guest/iso"
  # Bochs misreports the size of the compact XSAVE area, and Linux would then turn AVX off.
  echo "default linux initrd=initrd console=ttyS0,115200 quiet noxsaves clearcpuid=xsaves,xsavec" \
    "mitigations=off nokaslr cryptomgr.notests init_on_alloc=0" >"$guest/iso/isolinux.cfg"
  cd "$guest"
  "$tools/usr/bin/genisoimage" -quiet -o boot.iso -b isolinux.bin -no-emul-boot -boot-load-size 4 \
    -boot-info-table iso

  ln -s {,"$tools"}/usr/lib/x86_64-linux-gnu/bochs/plugins/* plugins 2>/dev/null || true
  cat >bochsrc <<END
display_library: term
cpu: model=corei7_skylake_x, ips=200000000, reset_on_triple_fault=0
memory: guest=1024, host=1024
romimage: file=/usr/share/bochs/BIOS-bochs-latest, options=fastboot
vgaromimage: file=/usr/share/bochs/VGABIOS-lgpl-latest
ata0-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=console.txt
clock: sync=none
sound: driver=dummy
speaker: enabled=0
log: bochs.log
panic: action=fatal
END
  touch console.txt
  printf 'continue\nquit\n' >debugger
  TERM=vt100 LTDL_LIBRARY_PATH=$PWD/plugins timeout --foreground -s KILL "${TIMEOUT:-3600}" \
    bochs -f bochsrc -rc debugger </dev/null >bochs.out 2>&1 &
  tail -n +1 -f --pid $! console.txt
  grep -q '^pytest exited with 0' console.txt
}
