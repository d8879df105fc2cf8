// One thread for each cell, with the rotation by four of Newton's iterations, and one for each node.
// Nodes are padded to 16 bytes, and a cell's arrays hold one component after another, so that loads coalesce.

#define EACH(i) _Pragma("unroll") for (int i = 0; i < 3; ++i)

struct Matrix { float at[3][3]; };

__device__ Matrix times(const Matrix& a, const Matrix& b) {
    Matrix c = {};
    EACH(i) EACH(j) EACH(k) c.at[i][j] += a.at[i][k] * b.at[k][j];
    return c;
}

__device__ Matrix transposed(const Matrix& a) {
    Matrix t;
    EACH(i) EACH(j) t.at[i][j] = a.at[j][i];
    return t;
}

__device__ Matrix mixed(float p, const Matrix& a, float q, const Matrix& b) {
    Matrix c;
    EACH(i) EACH(j) c.at[i][j] = p * a.at[i][j] + q * b.at[i][j];
    return c;
}

__device__ Matrix inverse_transposed(const Matrix& a) {
    Matrix c;
    EACH(i) EACH(j) {
        int p = (i + 1) % 3, q = (i + 2) % 3, r = (j + 1) % 3, s = (j + 2) % 3;
        c.at[i][j] = a.at[p][r] * a.at[q][s] - a.at[p][s] * a.at[q][r];
    }
    return mixed(1 / (a.at[0][0] * c.at[0][0] + a.at[0][1] * c.at[0][1] + a.at[0][2] * c.at[0][2]), c, 0, c);
}

__device__ float trace(const Matrix& a) { return a.at[0][0] + a.at[1][1] + a.at[2][2]; }
__device__ float size(const Matrix& a) { return sqrtf(trace(times(a, transposed(a)))); }

__device__ void add(float4* force, float x, float y, float z) {
#if __CUDA_ARCH__ >= 900
    atomicAdd(force, make_float4(x, y, z, 0));
#else
    atomicAdd(&force->x, x), atomicAdd(&force->y, y), atomicAdd(&force->z, z);
#endif
}

extern "C" __global__ void cell_forces(
    int count, const int4* tets, const float* inverse_edges, const float* volumes, const float4* displacement,
    float* plastic_strain, float4* forces, float lame, float shear, float yield, float maximum, float flow
) {
    int cell = blockIdx.x * blockDim.x + threadIdx.x;
    if (cell >= count) return;
    const Matrix identity = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
    const int place[3][3] = {{0, 3, 4}, {3, 1, 5}, {4, 5, 2}};
    int4 tet = tets[cell];
    int others[3] = {tet.y, tet.z, tet.w};
    float4 first = displacement[tet.x];
    Matrix edges, inverse, plastic;
    EACH(j) {
        float4 other = displacement[others[j]];
        edges.at[0][j] = other.x - first.x, edges.at[1][j] = other.y - first.y, edges.at[2][j] = other.z - first.z;
    }
    EACH(i) EACH(j) {
        inverse.at[i][j] = inverse_edges[(size_t)(3 * i + j) * count + cell];
        plastic.at[i][j] = plastic_strain[(size_t)place[i][j] * count + cell];
    }

    Matrix deformation = mixed(1, identity, 1, times(edges, inverse)), rotation = deformation;
    for (int pass = 0; pass < 4; ++pass) rotation = mixed(0.5f, rotation, 0.5f, inverse_transposed(rotation));
    Matrix stretch = times(transposed(rotation), deformation);
    stretch = mixed(0.5f, stretch, 0.5f, transposed(stretch));
    Matrix strain = mixed(1, stretch, -1, identity), elastic = mixed(1, strain, -1, plastic);
    if (size(elastic) > yield) plastic = mixed(1, plastic, fminf(1 - yield / size(elastic), flow), elastic);
    if (size(plastic) > maximum) plastic = mixed(maximum / size(plastic), plastic, 0, plastic);
    EACH(i) EACH(j) if (i <= j) plastic_strain[(size_t)place[i][j] * count + cell] = plastic.at[i][j];

    elastic = mixed(1, strain, -1, plastic);
    Matrix stress = mixed(lame * trace(elastic), identity, 2 * shear, elastic), product = times(stretch, stress);
    Matrix compliance = inverse_transposed(mixed(trace(stretch), identity, -1, stretch));
    EACH(i) EACH(j) {
        int p = (i + 1) % 3, q = (i + 2) % 3, r = (j + 1) % 3, s = (j + 2) % 3;
        float spin = compliance.at[i][j] * (product.at[s][r] - product.at[r][s]);
        stress.at[q][p] += spin, stress.at[p][q] -= spin;
    }
    Matrix rows = times(inverse, transposed(times(rotation, stress)));
    float volume = volumes[cell], sum[3] = {};
    EACH(a) {
        EACH(i) sum[i] += volume * rows.at[a][i];
        add(&forces[others[a]], -volume * rows.at[a][0], -volume * rows.at[a][1], -volume * rows.at[a][2]);
    }
    add(&forces[tet.x], sum[0], sum[1], sum[2]);
}

extern "C" __global__ void move_nodes(
    int count, const float* inverse_mass, float4* forces, float4* midway, float4* displacement,
    float gx, float gy, float gz, float kick, float drift
) {
    int node = blockIdx.x * blockDim.x + threadIdx.x;
    if (node >= count) return;
    float mobility = inverse_mass[node];
    if (mobility > 0) {
        float4 f = forces[node], v = midway[node], u = displacement[node];
        v.x += kick * (mobility * f.x + gx), v.y += kick * (mobility * f.y + gy), v.z += kick * (mobility * f.z + gz);
        u.x += drift * v.x, u.y += drift * v.y, u.z += drift * v.z;
        midway[node] = v, displacement[node] = u;
    }
    forces[node] = make_float4(0, 0, 0, 0);
}
